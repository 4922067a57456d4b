file(READ "${CMAKE_CURRENT_LIST_DIR}/../../../include/pypool.h" header)
string(REGEX MATCH "MAJOR ([0-9]+)[^0-9]+([0-9]+)[^0-9]+([0-9]+)" numbers "${header}")
set(PACKAGE_VERSION "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3}")

# The interface only grows, so any later version will do.
if(NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()

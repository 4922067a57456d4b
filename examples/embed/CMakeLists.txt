# cmake -B build -Dpypool_DIR="$(pypool-config --cmake-dir)" && cmake --build build
cmake_minimum_required(VERSION 3.15)
project(pypool_examples C CXX Fortran)

find_package(pypool 0.1 REQUIRED)

add_executable(pool_c pool.c)
add_executable(pooling_layer pooling_layer.cpp)
add_executable(pool_fortran "${pypool_FORTRAN_MODULE}" pool.f90)

foreach(example pool_c pooling_layer pool_fortran)
  target_link_libraries(${example} PRIVATE pypool::pypool)
endforeach()

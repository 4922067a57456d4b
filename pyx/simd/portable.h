/* No operation of its own, so that vector.h's portable forms serve at any width. */

#include "catalog/catalog.cc"
#include "catalog/catalog_file.cc"

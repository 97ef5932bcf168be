# Each SDK is in a module of its own, which libebro loads from its own directory on first use.
add_custom_target(ebro_modules)
add_dependencies(ebro ebro_modules)

function(add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "SOURCES;LIBRARIES")
  add_library(${name} MODULE ${module_SOURCES})
  target_link_libraries(${name} PRIVATE ebro_core ${module_LIBRARIES})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${name} PROPERTIES PREFIX "")
  add_dependencies(ebro_modules ${name})
endfunction()

add_module(ebro_http SOURCES curl_client.cc LIBRARIES CURL::libcurl)
add_module(ebro_azure SOURCES azure_service.cc azure_transport.cc
           LIBRARIES Azure::azure-identity Azure::azure-storage-blobs)
add_module(ebro_gcs SOURCES google_service.cc LIBRARIES google-cloud-cpp::storage)
add_module(ebro_s3 SOURCES s3_service.cc s3_setup.cc
           LIBRARIES AWS::aws-crt-cpp aws-cpp-sdk-core aws-cpp-sdk-s3 aws-cpp-sdk-sts)
# The SDK's packages name its core library, but do not say where it is.
target_link_directories(ebro_s3 PRIVATE $<TARGET_FILE_DIR:aws-cpp-sdk-s3>)

cmake_minimum_required(VERSION 3.16)
project(egomem_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(interface_dependencies builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package ${interface_dependencies})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_dependencies})

# The generator has claimed the Python package's name, so ament_python_install_package cannot install the code.
install(
  DIRECTORY egomem_ros/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE
  PATTERN config EXCLUDE  # a link, which the next line replaces with the folder
)
install(DIRECTORY config DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(
  PROGRAMS scripts/egomem scripts/memory_node scripts/perception_node scripts/tracker_node
  DESTINATION lib/${PROJECT_NAME}
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()

plugins = []
if get_option('cpu').allowed()
  subdir('cpu')
endif

subdir('gpu')
subdir('stream')
subdir('cuda')
subdir('hip')

glslc = find_program(get_option('glslc'), required: get_option('vulkan'))
if glslc.found() and cc.has_header('vulkan/vulkan_core.h', required: get_option('vulkan'))
  subdir('vulkan')
endif

mpi_dep = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
if mpi_dep.found()
  subdir('mpi')
endif

plugins = []
if get_option('cpu').allowed()
  subdir('cpu')
endif

subdir('gpu')

mpi_dep = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
if mpi_dep.found()
  subdir('mpi')
endif

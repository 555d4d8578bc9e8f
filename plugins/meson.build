plugins = []
if get_option('cpu').allowed()
  subdir('cpu')
endif

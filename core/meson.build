core_include = include_directories('include')
core_library = shared_library('hone',
  files('array.c', 'autodiff.c', 'devices.c', 'graph.c', 'layout.c', 'memory.c', 'ops.c', 'plan.c',
        'registry.c', 'run.c', 'runtime.c', 'schedule.c', 'search.c', 'select.c', 'team.c',  'transfers.c'),
  include_directories: [core_include, root_include],
  implicit_include_directories: false,
  dependencies: [cjson_dep, math_dep, cc.find_library('dl', required: false)],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true)
core_dep = declare_dependency(link_with: core_library, include_directories: [core_include, root_include])
pkgconfig.generate(name: 'hone', description: 'Graphs of ops, and the plugins that run them',
  libraries: ['-L${libdir}', '-lhone'], variables: ['plugindir=${libdir}/hone/plugins-1'])
install_subdir('include/hone', install_dir: get_option('includedir'))

# Tells the library beside it to look for plugins in the build tree.
configure_file(output: 'uninstalled', configuration: configuration_data())

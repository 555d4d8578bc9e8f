core_include = include_directories('include')
core_dep = declare_dependency(include_directories: [core_include, root_include])

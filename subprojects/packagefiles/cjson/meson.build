project('cjson', 'c', default_options: ['warning_level=0', 'werror=false'])
library = static_library('cjson', 'cJSON.c', pic: true)
meson.override_dependency('libcjson', declare_dependency(link_with: library, include_directories: '.'))

project('csv', 'c', default_options: ['warning_level=0', 'werror=false'])
library = static_library('csv', 'libcsv.c', pic: true)
meson.override_dependency('libcsv', declare_dependency(link_with: library, include_directories: '.'))

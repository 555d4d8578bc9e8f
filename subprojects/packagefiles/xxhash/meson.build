project('xxhash', 'c', default_options: ['warning_level=0', 'werror=false'])
library = static_library('xxhash', 'xxhash.c', pic: true)
meson.override_dependency('libxxhash', declare_dependency(link_with: library, include_directories: '.'))

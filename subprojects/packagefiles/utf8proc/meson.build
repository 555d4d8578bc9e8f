project('utf8proc', 'c', default_options: ['warning_level=0', 'werror=false'])
library = static_library('utf8proc', 'utf8proc.c', pic: true)
meson.override_dependency('libutf8proc', declare_dependency(link_with: library, include_directories: '.'))

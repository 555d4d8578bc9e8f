project('hone', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_XOPEN_SOURCE=700', '-D_DARWIN_C_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DHONE_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes',
    '-Wno-missing-field-initializers', '-fno-math-errno'),
  language: 'c')

math_dep = cc.find_library('m', required: false)
threads_dep = dependency('threads')
cjson_dep = dependency('libcjson')

root_include = include_directories('.')
plugin_install_dir = get_option('libdir') / 'hone' / 'plugins-1'

subdir('core')
subdir('plugins')
subdir('llm')
subdir('cli')
subdir('examples')
subdir('tests')

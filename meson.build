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

# Outside /usr, what is installed finds its libraries from where it lies, so a prefix can be moved.
library_rpath = ''
program_rpath = ''
if get_option('prefix') != '/usr'
  library_rpath = host_machine.system() == 'darwin' ? '@loader_path' : '$ORIGIN'
  program_rpath = library_rpath
  foreach _ : get_option('bindir').split('/')
    program_rpath = program_rpath / '..'
  endforeach
  program_rpath = program_rpath / get_option('libdir')
endif
pkgconfig = import('pkgconfig')

subdir('core')
subdir('plugins')
subdir('llm')
subdir('cli')
subdir('examples')
subdir('tests')

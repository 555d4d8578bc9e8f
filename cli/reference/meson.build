# The man page, the shells' completions and the config's schema, printed from the tables when hone is built.
reference_printer = executable('print-reference', 'completions.c', 'main.c', 'man.c', 'schema.c', '../tables.c',
  c_args: '-DHONE_VERSION="@0@"'.format(meson.project_version()),
  include_directories: root_include,
  native: true)

foreach form, path : {
  'man': get_option('mandir') / 'man1' / 'hone.1',
  'bash': get_option('datadir') / 'bash-completion' / 'completions' / 'hone',
  'zsh': get_option('datadir') / 'zsh' / 'site-functions' / '_hone',
  'fish': get_option('datadir') / 'fish' / 'vendor_completions.d' / 'hone.fish',
  'schema': get_option('datadir') / 'hone' / 'config.schema.json',
}
  custom_target('reference-' + form, output: import('fs').name(path), command: [reference_printer, form],
    capture: true, install: true, install_dir: import('fs').parent(path))
endforeach

# One program for each plugin that has a stand-in, as the first card that the plugin is built for.
if not is_variable('standins')
  subdir_done()
endif
stream_cards = {'cuda': 'sm_' + get_option('nvidia_architectures')[0], 'hip': get_option('amd_architectures')[0]}
foreach library, face : standin_faces
  name = face['is_hip'] == 1 ? 'hip' : 'cuda'
  plugin = get_variable(name + '_plugin')
  program = executable('test-stream-' + name, 'driver.c',
    c_args: ['-DPLUGIN="@0@"'.format(plugin.full_path()), '-DCARD="@0@"'.format(stream_cards[name]),
      '-DDRIVER="@0@/../standin/lib@1@.so"'.format(meson.current_build_dir(), library),
      '-DBLAS="@0@/../standin/lib@1@.so"'.format(meson.current_build_dir(), face['blas'])],
    include_directories: [core_include, root_include],
    dependencies: [cmocka_dep, threads_dep, cc.find_library('dl', required: false)])
  test('stream-' + name, program, depends: [plugin, standins], protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'})
endforeach

cli_sources = files(
  'arguments.c',
  'config.c',
  'help.c',
  'interrupt.c',
  'json_lines.c',
  'launcher.c',
  'main.c',
  'options.c',
  'setup_model.c',
  'setup_runtime.c',
  'tables.c',
  'terminal.c',
)
cli_deps = [llm_dep, cjson_dep, math_dep, dependency('libutf8proc')]

# ---- Training ----
cli_sources += files('eval.c', 'samples.c', 'setup_train.c', 'train.c', 'train_report.c')

# ---- Generation ----
cli_sources += files('chat.c', 'line_input.c', 'run.c', 'setup_generator.c', 'talk.c')
libedit_dep = dependency('libedit', required: get_option('line_editing'))
if libedit_dep.found()
  cli_deps += declare_dependency(dependencies: libedit_dep, compile_args: '-DHAVE_LIBEDIT')
endif

# ---- Model files ----
cli_sources += files('convert.c', 'init.c', 'merge.c')

# ---- Looking inside ----
cli_sources += files('forecast.c', 'inspect.c', 'prompt.c', 'tokenize.c')

# ---- Devices ----
cli_sources += files('check.c', 'devices.c')

# ---- Speed ----
cli_sources += files('bench.c')

hone_program = executable('hone', cli_sources,
  dependencies: cli_deps,
  install_rpath: program_rpath,
  install: true)

subdir('reference')

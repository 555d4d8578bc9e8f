// Every command, once, in the order of the help. cli/NAME.c defines command_NAME.
//
// COMMAND(name, bit, required options, usage, summary)
//   required options  "-m -p|-f" asks for -m, and for -p or -f

// clang-format off

// ---- Training ----
COMMAND(train, TRAIN, "-m -f", "-m MODEL -f DATA [-o OUT.gguf]",
        "fine-tune a new adapter, the one from --lora, or every weight")
COMMAND(eval, EVAL, "-m -f", "-m MODEL -f DATA [--lora ADAPTER]", "measure loss, perplexity and exact matches")

// ---- Generation ----
COMMAND(run, RUN, "-m", "-m MODEL (-p TEXT | -f FILE) [--lora ADAPTER]", "answer one prompt")
COMMAND(chat, CHAT, "-m", "-m MODEL [--lora ADAPTER]", "hold a conversation, for as long as you like")

// ---- Model files ----
COMMAND(init, INIT, "-f|--tokenizer -o", "(-f DATA | --tokenizer MODEL) [--preset NAME] -o OUT.gguf",
        "create a model with random weights, to train from nothing")
COMMAND(merge, MERGE, "-m --lora|--lora-scaled -o", "-m MODEL --lora ADAPTER -o OUT.gguf",
        "put adapters into their model, for Ollama, LM Studio or llama.cpp")
COMMAND(convert, CONVERT, "-m -o", "-m MODEL [--lora ADAPTER] -o OUT.gguf|FOLDER",
        "write a model or an adapter in another format or type")

// ---- Looking inside ----
COMMAND(tokenize, TOKENIZE, "-m -p|-f", "-m MODEL (-p TEXT | -f FILE)", "show the token ids of a text")
COMMAND(inspect, INSPECT, "-m", "-m MODEL [-f DATA]", "show what is in a model, or what a data file will teach")

// ---- Devices ----
COMMAND(devices, DEVICES, "", "", "list the plugins and their devices; with -m, where its layers would go")
COMMAND(check, CHECK, "", "[-o OP] [--device PLUGIN[:INDEX]]", "test a device's kernels against the reference")

// ---- Speed ----
COMMAND(bench, BENCH, "", "(-m MODEL | --shape NAME [--type TYPE])", "time training and generation")

// clang-format on

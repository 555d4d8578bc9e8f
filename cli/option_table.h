// Every option, once. The rows yield the fields of `options`, the parser, the help, the config's keys, and
// what reference/ installs.
//
// OPTION(field, spellings, kind, least, most, commands, argument, help)
//   spellings  the first is the option's name and, with underscores, its key in the config
//   argument   names the value in the help; for a CHOICE, it lists the choices
// One spelling may stand in two rows that no command shares. The help follows this order.

// clang-format off

// ---- Files ----
OPTION(model, "--model -m", TEXT, 0, 0, LOADERS | MERGE | INSPECT | DEVICES | BENCH | TOKENIZE | CONVERT, "MODEL",
       "a GGUF file, a Hugging Face folder, hf:owner/name[/file] or ollama:NAME")
OPTION(file, "--file -f", TEXTS, 0, 0, DATA_READERS | INIT, "DATA",
       "plain text, JSON Lines, a JSON array or CSV; may repeat; - is standard input")
OPTION(prompt_file, "--file -f", TEXT, 0, 0, GENERATORS | TOKENIZE, "FILE", "read the prompt from a file")
OPTION(prompt, "--prompt -p", TEXT, 0, 0, GENERATORS | TOKENIZE, "TEXT", "the prompt")
OPTION(output, "--output -o", TEXT, 0, 0, TRAIN | MERGE | CONVERT | INIT, "PATH", "where the result goes")
OPTION(lora, "--lora", TEXTS, 0, 0, LOADERS | INSPECT | MERGE | CONVERT, "ADAPTER",
       "an adapter for the model: a GGUF file or a PEFT folder")
OPTION(lora_scaled, "--lora-scaled", SCALED, -1e6, 1e6, GENERATORS | EVAL | MERGE, "ADAPTER SCALE",
       "an adapter with its effect multiplied; this and --lora may repeat")
OPTION(override_kv, "--override-kv", TEXTS, 0, 0, LOADERS | TOKENIZE | MERGE | CONVERT | INSPECT | BENCH,
       "KEY=TYPE:VALUE", "replace a key of the model's metadata; TYPE is int, float, bool or str")
OPTION(type, "--type", TEXT, 0, 0, MERGE | CONVERT | BENCH, "TYPE",
       "how weights are stored, such as F16, BF16, Q8_0 or Q4_K_M")

// ---- Data and templates ----
OPTION(ctx_size, "--ctx-size -c", INTEGER, 0, 1 << 24, LOADERS | INSPECT | INIT, "TOKENS",
       "the longest sequence (default: sized to the job, up to the model's)")
OPTION(raw, "--raw", FLAG, 0, 0, LOADERS | INSPECT, "", "take prompts as they are, without the chat template")
OPTION(prompt_column, "--prompt-column", TEXT, 0, 0, DATA_READERS, "NAME", "the column that holds prompts")
OPTION(completion_column, "--completion-column", TEXT, 0, 0, DATA_READERS, "NAME",
       "the column that holds the text to learn")
OPTION(chat_template, "--chat-template --chat-template-file", TEXT, 0, 0, LOADERS | INSPECT | MERGE | INIT,
       "NAME|FILE", "chatml, llama3, gemma, phi3, zephyr or a Jinja file, in place of the model's template")
OPTION(template_var, "--template-var", TEXTS, 0, 0, LOADERS | INSPECT, "NAME=VALUE",
       "set a variable of the chat template, such as enable_thinking=false; may repeat")

// ---- Training ----
OPTION(epochs, "--epochs", NUMBER, 1e-6, 1e6, TRAIN, "N", "passes over the data (default: by its size)")
OPTION(steps, "--steps", INTEGER, 0, 2e9, TRAIN, "N", "optimizer steps, in place of --epochs")
OPTION(batch_size, "--batch-size -b", INTEGER, 1, 1 << 30, LOADERS | INSPECT | BENCH, "TOKENS",
       "tokens in one optimizer step, or in one batch of a prompt")
OPTION(ubatch_size, "--ubatch-size -ub", INTEGER, 1, 1 << 24, LOADERS | INSPECT | BENCH, "TOKENS",
       "tokens in one pass through the model")
OPTION(lr, "--lr --learning-rate", NUMBER, 0, 1e30, TRAIN, "RATE",
       "the peak learning rate (default: 2e-4; with --full 2e-5, and more for a small model)")
OPTION(schedule, "--schedule", CHOICE, 0, 0, TRAIN, "cosine|linear|constant",
       "how the rate falls after the warm-up (default: cosine)")
OPTION(warmup, "--warmup", INTEGER, 0, 2e9, TRAIN, "STEPS",
       "steps in which the rate rises to its peak (default: a twentieth, up to 100)")
OPTION(optimizer, "--optimizer", CHOICE, 0, 0, PLANNERS, "adamw|sgd", "the optimizer (default: adamw)")
OPTION(weight_decay, "--weight-decay", NUMBER, 0, 1e3, TRAIN, "RATE", "decoupled weight decay (default: 0)")
OPTION(clip, "--clip", NUMBER, 0, 1e9, TRAIN, "NORM", "the largest gradient norm; 0 is off (default: 1)")
OPTION(rank, "--rank", INTEGER, 1, 4096, PLANNERS, "N", "the adapter's rank (default: 16)")
OPTION(alpha, "--alpha", NUMBER, 1e-6, 1e6, TRAIN, "X",
       "the adapter is scaled by alpha / rank (default: twice the rank)")
OPTION(targets, "--targets", TEXT, 0, 0, PLANNERS, "LIST",
       "the matrices to adapt, separated by commas (default: every linear layer)")
OPTION(full, "--full", FLAG, 0, 0, PLANNERS, "", "train every weight, in place of an adapter")
OPTION(val_file, "--val-file", TEXTS, 0, 0, TRAIN, "DATA", "validation data; may repeat")
OPTION(val_split, "--val-split", NUMBER, 0, 0.99, TRAIN, "FRACTION",
       "the part of the data held out for validation; 0 is none (default: up to 0.05)")
OPTION(val_every, "--val-every", INTEGER, 1, 2e9, TRAIN, "STEPS",
       "steps between validations (default: as often as a tenth of the time allows)")
OPTION(no_shuffle, "--no-shuffle", FLAG, 0, 0, TRAIN, "", "take the data in the files' order")
OPTION(save_every, "--save-every", INTEGER, 1, 2e9, TRAIN, "STEPS",
       "steps between checkpoints (default: about two minutes)")
OPTION(resume, "--resume", FLAG, 0, 0, TRAIN, "", "go on from the output's checkpoint")
OPTION(overwrite, "--overwrite", FLAG, 0, 0, TRAIN, "", "discard what an earlier run left at the output")
OPTION(dry_run, "--dry-run", FLAG, 0, 0, TRAIN, "", "check and plan the run, show where its layers go, and stop")
OPTION(generate, "--generate", FLAG, 0, 0, EVAL, "", "also answer the prompts, and count exact matches")

// ---- Generation ----
OPTION(n_predict, "--n-predict -n --predict", INTEGER, -1, 2e9, GENERATORS | EVAL, "TOKENS",
       "the most tokens to generate; -1 is no limit")
OPTION(system, "--system -sys --system-prompt", TEXT, 0, 0, GENERATORS, "TEXT", "the system prompt")
OPTION(temp, "--temp --temperature", NUMBER, 0, 1e3, GENERATORS, "X",
       "the temperature; 0 is greedy (default: 0.8)")
OPTION(top_k, "--top-k", INTEGER, 0, 2e9, GENERATORS, "N",
       "sample among the N likeliest tokens; 0 is off (default: 40)")
OPTION(top_p, "--top-p", NUMBER, 0, 1, GENERATORS, "P",
       "sample among the likeliest tokens that sum to P; 1 is off (default: 0.95)")
OPTION(min_p, "--min-p", NUMBER, 0, 1, GENERATORS, "P",
       "leave out tokens below P times the likeliest; 0 is off (default: 0.05)")
OPTION(repeat_penalty, "--repeat-penalty", NUMBER, 1e-3, 1e3, GENERATORS, "X",
       "the penalty on recent tokens (default: 1, which is off)")
OPTION(repeat_last_n, "--repeat-last-n", INTEGER, -1, 2e9, GENERATORS, "TOKENS",
       "how far back the penalty looks; -1 is the whole context (default: 64)")
OPTION(interactive, "--interactive -i", FLAG, 0, 0, GENERATORS, "", "take turns with the model")
OPTION(interactive_first, "--interactive-first -if", FLAG, 0, 0, GENERATORS, "",
       "take turns, and go first")
OPTION(reverse_prompt, "--reverse-prompt -r", TEXTS, 0, 0, GENERATORS, "TEXT",
       "keep a plain transcript, and stop when the model writes TEXT; may repeat")
OPTION(compare, "--compare", FLAG, 0, 0, CHAT, "", "answer each turn without the adapters and with them")
OPTION(cache_type, "--cache-type -ctk -ctv --cache-type-k --cache-type-v", CHOICE, 0, 0,
       GENERATORS | EVAL | BENCH, "f16|bf16|q8_0|f32", "how the KV cache is stored (default: f16, or f32 at --precision f32)")
OPTION(grp_attn_n, "--grp-attn-n -gan", INTEGER, 1, 1 << 16, GENERATORS | EVAL, "N",
       "Self-Extend's group size; 1 is off")
OPTION(grp_attn_w, "--grp-attn-w -gaw", INTEGER, 1, 1 << 24, GENERATORS | EVAL, "TOKENS",
       "Self-Extend's window of true positions (default: a quarter of the model's, up to 1024)")

// ---- Single commands ----
OPTION(no_bos, "--no-bos", FLAG, 0, 0, TOKENIZE, "", "do not begin with BOS")
OPTION(samples, "--samples", INTEGER, -1, 2e9, INSPECT, "N",
       "how many sequences to show; -1 is all (default: 3, and all with --json)")
OPTION(op, "--op -o", TEXT, 0, 0, CHECK, "OP", "check this op alone")
OPTION(shape, "--shape --preset", TEXT, 0, 0, BENCH | INIT, "NAME", "a preset's shape, such as qwen3-0.6b")
OPTION(test, "--test", CHOICE, 0, 0, BENCH, "all|train|prompt|generate", "what to time (default: all)")
OPTION(rounds, "--steps", INTEGER, 1, 1e6, BENCH, "N", "timed rounds of each test (default: 3)")
OPTION(timed_context, "--ctx-size -c", INTEGER, 2, 1 << 23, BENCH, "TOKENS",
       "the length of a training sequence, and of the prompt (default: 512)")
OPTION(timed_tokens, "--n-predict -n", INTEGER, 1, 1 << 23, BENCH, "TOKENS",
       "tokens to generate in a round (default: 64)")
OPTION(depth, "--depth -d --n-depth", INTEGER, 0, 1 << 23, BENCH, "TOKENS",
       "tokens already in the cache when a prompt or generation is timed")

// ---- New models ----
OPTION(tokenizer, "--tokenizer", TEXT, 0, 0, INIT, "MODEL",
       "take this model's tokenizer and chat template, in place of learning a vocabulary from -f")
OPTION(vocab_size, "--vocab-size", INTEGER, 260, 1 << 22, INIT, "N",
       "the most tokens to learn (default: by the size of the data)")
OPTION(architecture, "--architecture --arch", TEXT, 0, 0, INIT, "NAME", "such as qwen3 (default: llama)")
OPTION(width, "--width", INTEGER, 1, 1 << 17, INIT, "N", "the length of a token's vector (default: 256)")
OPTION(layers, "--layers", INTEGER, 1, 1024, INIT, "N", "the number of layers (default: 4)")
OPTION(feed_forward, "--feed-forward", INTEGER, 1, 1 << 20, INIT, "N",
       "the feed-forward width (default: about 8/3 of the width)")
OPTION(heads, "--heads", INTEGER, 1, 1024, INIT, "N",
       "attention heads (default: one for each 64 of the width)")
OPTION(kv_heads, "--kv-heads", INTEGER, 1, 1024, INIT, "N", "key and value heads (default: as many as heads)")
OPTION(head_size, "--head-size", INTEGER, 2, 1024, INIT, "N", "a head's width (default: width / heads)")

// ---- Devices ----
OPTION(device, "--device -dev", TEXT, 0, 0, COMPUTERS, "PLUGIN[:INDEX]",
       "where to compute (default: the fastest device)")
OPTION(threads, "--threads -t", INTEGER, -1, 4096, COMPUTERS | CONVERT | INIT, "N",
       "CPU threads (default: every core)")
OPTION(n_gpu_layers, "--n-gpu-layers -ngl --gpu-layers", INTEGER, -1, 2e9, COMPUTERS, "N",
       "layers to put on the GPU; 0 uses the CPU, and -1 is all")
OPTION(precision, "--precision", CHOICE, 0, 0, COMPUTERS, "auto|f32|bf16|int8",
       "the arithmetic inside matrix products (default: auto)")
OPTION(memory, "--memory", SIZE, 1e3, 1e18, LOADERS | INSPECT | BENCH, "SIZE",
       "the memory to stay within, such as 800M or 6G (default: most of the device's)")
OPTION(flash_attn, "--flash-attn -fa", FLAG, 0, 0, LOADERS | BENCH, "",
       "accepted as in llama.cpp; attention is always fused")

// ---- Everywhere ----
OPTION(seed, "--seed -s", INTEGER, -1, 9e18, LOADERS | INIT | CHECK, "N", "the random seed")
OPTION(json, "--json", FLAG, 0, 0, EVERY_COMMAND, "", "print results as JSON Lines")
OPTION(color, "--color -co", FLAG, 0, 0, EVERY_COMMAND, "",
       "use colour; --color off does not (default: on a terminal, unless NO_COLOR is set)")
OPTION(config, "--config", TEXT, 0, 0, EVERY_COMMAND, "FILE",
       "the JSON config (default: ./hone.json, else ~/.config/hone/hone.json)")

// clang-format on

// The metadata keys that describe a tokenizer.
#pragma once

#define KEY_MODEL "tokenizer.ggml.model" // "gpt2" for byte-level BPE, "llama" for SentencePiece
#define KEY_PRE "tokenizer.ggml.pre"
#define KEY_TOKENS "tokenizer.ggml.tokens"
#define KEY_KINDS "tokenizer.ggml.token_type"
#define KEY_SCORES "tokenizer.ggml.scores"
#define KEY_MERGES "tokenizer.ggml.merges"
#define KEY_BOS "tokenizer.ggml.bos_token_id"
#define KEY_EOS "tokenizer.ggml.eos_token_id"
#define KEY_EOT "tokenizer.ggml.eot_token_id"
#define KEY_EOM "tokenizer.ggml.eom_token_id"
#define KEY_PAD "tokenizer.ggml.padding_token_id"
#define KEY_UNKNOWN "tokenizer.ggml.unknown_token_id"
#define KEY_ADD_BOS "tokenizer.ggml.add_bos_token"
#define KEY_SPACE_PREFIX "tokenizer.ggml.add_space_prefix"
#define KEY_CHAT_TEMPLATE "tokenizer.chat_template"

// What a tokenizer.json can say and GGUF cannot.
#define KEY_PATTERNS "tokenizer.hone.patterns"             // strings, where there is no KEY_PRE
#define KEY_NFC "tokenizer.hone.nfc"                       // bool, over what KEY_PRE implies
#define KEY_WHOLE_WORDS "tokenizer.hone.whole_words"       // likewise
#define KEY_PREPEND_SCHEME "tokenizer.hone.prepend_scheme" // Metaspace's "always" or "first"
#define KEY_STRIP_BEFORE "tokenizer.hone.strip_before"     // I32: tokens that swallow whitespace
#define KEY_STRIP_AFTER "tokenizer.hone.strip_after"
#define KEY_ENDS "tokenizer.hone.end_token_ids" // I32: more tokens that end an answer

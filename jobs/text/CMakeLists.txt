add_library(longhaul_text STATIC
  byte_text.c chat_settings.c chat_template.c model_text.c newlines.c span.c
  jinja/builtins.c jinja/filters.c jinja/lexer.c jinja/methods.c jinja/operators.c jinja/parse_expression.c
  jinja/parse_statement.c jinja/parser.c jinja/render.c jinja/template.c jinja/tojson.c jinja/value.c
  tokenizer/added_tokens.c tokenizer/bpe.c tokenizer/byte_level.c tokenizer/component.c tokenizer/decoder.c
  tokenizer/file.c tokenizer/merges.c tokenizer/normal_form.c tokenizer/pattern.c tokenizer/pipeline.c
  tokenizer/pipeline_read.c tokenizer/post_processor.c tokenizer/tokenizer.c tokenizer/vocabulary.c tokenizer/word_cache.c)
target_link_libraries(longhaul_text PUBLIC longhaul_common
  PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC PkgConfig::XXHASH)

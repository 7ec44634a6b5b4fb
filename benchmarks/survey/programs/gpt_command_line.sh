# pins: gpt-command-line==0.4.3
# role: application
gpt --model gpt-4o --prompt Weather?

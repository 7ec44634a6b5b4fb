# pins: shell-gpt==1.5.1 click==8.5.1
# role: application
sgpt Weather?

# pins: aider-chat==0.86.2
# role: application
# title: aider
BROWSER=true aider --model gpt-4o --no-git --yes-always --no-analytics --no-check-update --no-show-release-notes -m Weather?

name: streamdoctor
description: Find the bugs in a program that reads LLM streams, with no API key.
branding:
  icon: activity
  color: blue

inputs:
  run:
    description: What follows `streamdoctor`, which is a `check`, `replay` or `diff`, as a shell takes it.
    default: check
  working-directory:
    description: The folder to run it in.
    default: .

runs:
  using: composite
  steps:
    # Ubuntu forbids user namespaces. A runner of your own is left as it is.
    - name: Allow the sandbox
      if: runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0

    # It gets an environment of its own, so that it cannot change the versions under test.
    - name: Install streamdoctor
      shell: bash
      run: |
        home="$RUNNER_TEMP/streamdoctor"
        if [[ ! -x $home/bin/streamdoctor ]]; then
          python=python3
          "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=/usr/bin/python3
          "$python" -m venv "$home"
          "$home/bin/pip" install --quiet --disable-pip-version-check "${GITHUB_ACTION_PATH}[browser]"
        fi

    - name: Run streamdoctor
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        STREAMDOCTOR_RUN: ${{ inputs.run }}
      run: |
        eval "words=($STREAMDOCTOR_RUN
        )"
        summaries=$(mktemp -d "$RUNNER_TEMP/summaries.XXXXXX")
        code=0
        "$RUNNER_TEMP/streamdoctor/bin/streamdoctor" "${words[0]}" --format github \
          --report "markdown=$summaries/summary.md" "${words[@]:1}" || code=$?
        # Each check has a summary of up to 64 KiB, and GitHub drops one over 1 MiB.
        shopt -s nullglob
        files=("$summaries"/*.md)
        for file in "${files[@]:0:15}"; do cat "$file" && echo; done >> "$GITHUB_STEP_SUMMARY"
        exit "$code"

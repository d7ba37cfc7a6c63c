# A GitHub Actions workflow. Copy it to .github/workflows/, and change the two steps that name your job.
name: Performance

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # This is the pull request merged into its base, which is therefore HEAD^1.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # requirements.txt must name gpuscale, by the git URL of your clone or as a wheel.
      - name: Install the job
        run: pip install -r requirements.txt

      - name: Compare the job with the base branch
        run: >-
          gpuscale verify --base HEAD^1 --fail-over 10% --fail-over counts=10%
          -o "$RUNNER_TEMP/comment.md" etl.py

      - name: Show the result
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          FROM_A_FORK: ${{ github.event.pull_request.head.repo.fork }}
        run: |
          test -f "$RUNNER_TEMP/comment.md" || exit 0
          cat "$RUNNER_TEMP/comment.md" >>"$GITHUB_STEP_SUMMARY"
          # The token of a pull request from a fork may not comment.
          if [ "$FROM_A_FORK" != true ]; then
            gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/comment.md"
          fi

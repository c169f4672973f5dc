# A GitHub Actions workflow for your project, with run-agent copied to its .github/. See docs/ci.md.
name: Agent

on:
  workflow_dispatch:
    inputs:
      prompt:
        description: What the agent is to do
        required: true

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Kule installs the agent with npm.
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - name: Install Kule, with its AppArmor profile
        env:
          KULE_DEB: ${{ vars.KULE_DEB }} # the address at which you keep the package
        run: |
          curl -sSfL -o "$RUNNER_TEMP/kule.deb" "$KULE_DEB"
          sudo apt-get install -y "$RUNNER_TEMP/kule.deb"
      - name: Run the agent
        env:
          # In the script's own text, a prompt would be run as code.
          PROMPT: ${{ inputs.prompt }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec .github/run-agent "$RUNNER_TEMP/results" --timeout 30m --budget 5 <<< "$PROMPT"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: results
          path: ${{ runner.temp }}/results

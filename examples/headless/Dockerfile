# The image of job.yaml. Build it in a folder that also has run-agent and Kule's .deb. See docs/ci.md.
# Kule installs the agent with npm. Add what your project's checks need.
FROM node:26-slim
COPY kule_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends git /tmp/kule_*.deb \
    && rm -rf /tmp/kule_*.deb /var/lib/apt/lists/*
COPY --chmod=755 run-agent /usr/local/bin/
USER 1000

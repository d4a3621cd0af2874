# Build from the project's root: docker build -f docker/Dockerfile -t jagsflow .
ARG BASE=debian:trixie-slim

# pyjags bundles the JAGS library that jagsflow uses. Debian's jags is the command-line program.
FROM ${BASE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends jags python3 \
    && rm -rf /var/lib/apt/lists/*


FROM system AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
# Both secrets are optional: a pip.conf for a private index, and the certificates that it names.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf --mount=type=secret,id=certificates \
    python3 -m venv /opt/jagsflow \
    && /opt/jagsflow/bin/pip install --no-cache-dir --progress-bar off --only-binary :all: \
        "/source[dask]" \
    && find /opt/jagsflow/lib/*/site-packages/pandas /opt/jagsflow/lib/*/site-packages/scipy \
        -name tests -prune -exec rm -r {} +


FROM system AS installed
COPY --from=build /opt/jagsflow /opt/jagsflow
RUN useradd --uid 1000 --home-dir /tmp jagsflow && install -d -o jagsflow -g jagsflow /data
# Any user id can write to /tmp, and matplotlib keeps a cache under HOME.
ENV PATH=/opt/jagsflow/bin:$PATH HOME=/tmp LANG=C.UTF-8
WORKDIR /data


# With a checkout mounted at /data, this regenerates the R outputs that the tests compare with.
FROM installed AS reference
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        make r-cran-fitdistrplus r-cran-jsonlite r-cran-mgcv r-cran-nlme r-cran-rjags \
        r-cran-survival \
    && rm -rf /var/lib/apt/lists/*
USER 1000:1000
ENTRYPOINT ["make", "references"]


# Last, so that it is the default target.
FROM installed AS runtime
USER 1000:1000
ENTRYPOINT ["jagsflow"]
CMD ["--help"]

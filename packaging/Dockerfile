# From the root of the checkout: docker build -f packaging/Dockerfile -t pgreshard .
FROM debian:12-slim AS build
# GCC 16 and CMake 4.4 are newer than Debian's. The libraries are Debian's, hence the sysroot.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libc6-dev \
    && micromamba create --yes --prefix /opt/tools --channel conda-forge gxx=16 cmake=4.4
ENV PATH=$PATH:/opt/tools/bin CXX=/opt/tools/bin/g++ CXXFLAGS=--sysroot=/
COPY . /src
RUN /src/dev package

FROM debian:12-slim
COPY --from=build /src/build/pgreshard_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /tmp/pgreshard_*.deb \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 65534:65534
ENV PGRESHARD_CONFIG=/etc/pgreshard/pgreshard.yaml
ENTRYPOINT ["pgreshard"]
CMD ["worker", "--log-json"]

# Three images, by --target: server, link and agent. Both bases must be the same Debian release.
ARG BUILD_BASE=rust:1-bookworm
ARG RUNTIME_BASE=debian:bookworm-slim

FROM $BUILD_BASE AS build
# 1 takes the packages in dist/, and compiles nothing.
ARG PREBUILT=
# 1 adds libtorch's CUDA libraries.
ARG CUDA=
WORKDIR /src
COPY run ./
COPY scripts/install.sh scripts/
# ./run asks nvidia-smi whether to install them, and a build sees no GPU.
RUN [ -z "$CUDA" ] || ln -s /bin/true /usr/local/bin/nvidia-smi
RUN [ -n "$PREBUILT" ] || ./run setup
COPY . .
RUN [ -n "$PREBUILT" ] || { ./run package && rm -r target; }
RUN bash -ec '. scripts/install.sh; install_packages zstd' \
    && mkdir /opt/framesift \
    && tar -C /opt/framesift --strip-components 1 -xf dist/framesift-*${CUDA:+-cuda}.tar.zst

FROM $RUNTIME_BASE AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
    && rm -r /var/lib/apt/lists/* /var/cache/apt \
    && useradd --uid 10001 --user-group --create-home framesift

FROM runtime AS link
COPY --from=build /src/dist/framesift-link /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["framesift-link"]

FROM runtime AS server
COPY --from=build /src/dist/framesift-server_*.deb /tmp/
# A new volume takes its owner from the folder that it covers.
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/*.deb \
    && rm -r /tmp/*.deb /var/lib/apt/lists/* /var/cache/apt \
    && install -d -o framesift -g framesift /address
ENV FRAMESIFT_STATE=/var/lib/framesift-server
USER 10001:10001
EXPOSE 7878
ENTRYPOINT ["framesift-server"]
CMD ["/footage", "--listen", "0.0.0.0:7878", "--no-first-token"]

FROM runtime AS agent
COPY --from=build /opt/framesift /opt/framesift
RUN apt-get update \
    && apt-get install -y --no-install-recommends wordnet-base \
    && rm -r /var/lib/apt/lists/* /var/cache/apt \
    && ln -s /opt/framesift/bin/framesift /usr/local/bin/ \
    && install -d -m 700 -o framesift -g framesift /store /models
ENV FRAMESIFT_HOME=/store HF_HOME=/models
USER 10001:10001
ENTRYPOINT ["framesift"]

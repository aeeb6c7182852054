FROM debian:12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
COPY . /source
RUN make -C /source package

FROM debian:12-slim
COPY --from=build /source/build/packages/*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/*.deb ca-certificates libvulkan1 mesa-vulkan-drivers \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && useradd --create-home weir \
    && install --directory --owner weir /home/weir/.cache
USER weir
VOLUME /home/weir/.cache
EXPOSE 8080
ENTRYPOINT ["weir", "serve", "--host", "0.0.0.0"]

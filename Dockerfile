FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /ferry ./cmd/ferry
RUN mkdir -p /skeleton/tmp && chmod 1777 /skeleton/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /skeleton/ /
COPY --from=build /ferry /ferry
USER 65532:65532
ENV FERRY_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["/ferry"]
CMD ["serve"]

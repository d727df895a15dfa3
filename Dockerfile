FROM golang:1.26-alpine AS build
# SQLite is C. With git the build can stamp its version.
RUN apk add --no-cache gcc musl-dev git
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=1 go build -trimpath -ldflags='-s -w' -o /kiln ./cmd/kiln

FROM alpine:3.22
RUN adduser -S -D -H -u 10001 kiln && install -d -o kiln -m 0700 /var/lib/kiln
COPY --from=build /kiln /usr/local/bin/kiln
USER 10001
WORKDIR /var/lib/kiln
VOLUME /var/lib/kiln
# Without --auth keystone, Kiln refuses these addresses unless it is given --allow-remote.
ENV HOME=/var/lib/kiln KILN_LISTEN=0.0.0.0:8004 KILN_CFN_LISTEN=0.0.0.0:8000
EXPOSE 8004 8000
ENTRYPOINT ["kiln"]
CMD ["serve"]

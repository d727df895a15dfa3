package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// networkFlags say where the service listens, and how it is reached.
type networkFlags struct {
	Listen       string `default:"127.0.0.1:8004" help:"Address of the orchestration API."`
	CFNListen    string `name:"cfn-listen" default:"127.0.0.1:8000" help:"Address of the CloudFormation API and of signed URLs."`
	PublicURL    string `name:"public-url" placeholder:"URL" help:"Where guests reach the orchestration API. Default: from --listen."`
	CFNPublicURL string `name:"cfn-public-url" placeholder:"URL" help:"Where guests reach the CloudFormation API. Default: from --cfn-listen."`

	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"PEM certificate chain. With it, both addresses serve HTTPS."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"PEM private key of the certificate."`

	TrustedProxies []string `default:"127.0.0.0/8,::1" help:"Addresses or CIDRs whose Forwarded and X-Forwarded-* headers are believed."`
	AllowRemote    bool     `help:"Listen beyond loopback without authentication. Whoever reaches the port can then act in the cloud."`
	AllowedHosts   []string `placeholder:"NAME" help:"More host names to answer to without authentication."`
}

// ports are the open listeners, and the settings that go with them.
type ports struct {
	rest, cfn               net.Listener
	publicURL, cfnPublicURL string
	tls                     *tls.Config
	trustedProxies          []netip.Prefix
}

func (p *ports) close() {
	for _, listener := range []net.Listener{p.rest, p.cfn} {
		if listener != nil {
			_ = listener.Close() // the server may have closed it
		}
	}
}

func (f networkFlags) listen(authenticated bool) (*ports, error) {
	p := &ports{}
	var err error
	if p.tls, err = f.tlsConfig(); err != nil {
		return nil, err
	}
	for _, proxy := range f.TrustedProxies {
		prefix, err := netip.ParsePrefix(proxy)
		if address, addressErr := netip.ParseAddr(proxy); addressErr == nil {
			prefix = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is neither an address nor a CIDR", proxy)
		}
		p.trustedProxies = append(p.trustedProxies, prefix)
	}
	remote := authenticated || f.AllowRemote
	if p.rest, err = listen("--listen", f.Listen, remote); err == nil {
		p.cfn, err = listen("--cfn-listen", f.CFNListen, remote)
	}
	if err == nil {
		p.publicURL, err = p.guestURL("--public-url", f.PublicURL, p.rest)
	}
	if err == nil {
		p.cfnPublicURL, err = p.guestURL("--cfn-public-url", f.CFNPublicURL, p.cfn)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (f networkFlags) tlsConfig() (*tls.Config, error) {
	if f.TLSCert == "" && f.TLSKey == "" {
		return nil, nil
	}
	if f.TLSCert == "" || f.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	// HTTP/2 frees a browser's event streams from its six connections to a host.
	return &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}, nil
}

func listen(flag, address string, remote bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if !remote && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s %s is beyond loopback, and there is no authentication: "+
			"use --auth keystone, or --allow-remote to let in whoever reaches the port", flag, address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// guestURL returns the given URL without a final /v1, or else the listener's own.
func (p *ports) guestURL(flag, given string, listener net.Listener) (string, error) {
	if given != "" {
		u, err := url.Parse(given)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery+u.Fragment != "" || u.User != nil {
			return "", fmt.Errorf("%s must look like https://HOST:PORT, with or without a path", flag)
		}
		return strings.TrimSuffix(strings.TrimRight(given, "/"), "/v1"), nil
	}
	scheme, address := "http", listener.Addr().(*net.TCPAddr)
	if p.tls != nil {
		scheme = "https"
	}
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		var err error
		if host, err = os.Hostname(); err != nil {
			return "", fmt.Errorf("give %s: %w", flag, err)
		}
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port)), nil
}

package server

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// baseURL returns the address at which the client reached this server, for
// links and redirects. One Kiln may have several, such as a public and an
// internal endpoint, so it comes from the request and not from a setting.
func (s *Server) baseURL(r *http.Request) string {
	scheme, host, prefix := "http", r.Host, ""
	if r.TLS != nil {
		scheme = "https"
	}
	proxied := s.proxied(r)
	if proxied {
		if proto := forwarded(r, "proto", "X-Forwarded-Proto"); proto == "http" || proto == "https" {
			scheme = proto
		}
		host = cmp.Or(forwarded(r, "host", "X-Forwarded-Host"), host)
		if given := strings.Trim(r.Header.Get("X-Forwarded-Prefix"), "/"); given != "" {
			prefix = "/" + given
		}
	}
	// The public URL knows a scheme and a path that a proxy may not pass on, and
	// a proxy that rewrites Host to loopback leaves nothing better.
	if s.public != nil && (strings.EqualFold(host, s.public.Host) || proxied && isLoopback(hostname(host))) {
		return s.config.PublicURL
	}
	if host == "" {
		host = localAddress(r) // HTTP/1.0
	}
	return scheme + "://" + host + prefix
}

// proxied reports whether a trusted proxy passed the request on.
func (s *Server) proxied(r *http.Request) bool {
	marks := []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Prefix"}
	if !slices.ContainsFunc(marks, func(name string) bool { return len(r.Header[name]) > 0 }) {
		return false
	}
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && slices.ContainsFunc(s.config.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(peer.Addr().Unmap()) })
}

// forwarded returns what the outermost proxy saw, from RFC 7239's header or else from the older one.
func forwarded(r *http.Request, key, olderHeader string) string {
	outermost, _, _ := strings.Cut(r.Header.Get("Forwarded"), ",")
	for pair := range strings.SplitSeq(outermost, ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, key) {
			return strings.Trim(value, `"`)
		}
	}
	outermost, _, _ = strings.Cut(r.Header.Get(olderHeader), ",")
	return strings.TrimSpace(outermost)
}

func hostname(hostPort string) string { return strings.ToLower((&url.URL{Host: hostPort}).Hostname()) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.Unmap().IsLoopback()
}

// localAddress returns the address on which the request's connection came in.
func localAddress(r *http.Request) string {
	if address, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
		return address.String()
	}
	return ""
}

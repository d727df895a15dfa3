package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// refuseStrangers stands in for authentication where there is none. Any web
// page can make its visitor's browser post to loopback, which Origin gives
// away, or point its own name at loopback, which Host gives away.
func (s *Server) refuseStrangers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case r.URL.Path == "/healthcheck": // load balancers send any Host, and learn nothing
			next.ServeHTTP(w, r)
		case !s.knowsHost(r):
			s.writeError(w, r, forbidden("Kiln runs without authentication, so it does not answer to the name %q. "+
				"Add the name to --allowed-hosts if it is yours.", hostname(r.Host)))
		case origin != "" && !isOrigin(origin, exchangeOf(r.Context()).base):
			s.writeError(w, r, forbidden("Kiln runs without authentication, so it refuses requests from pages of the origin %q.", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) knowsHost(r *http.Request) bool {
	host := hostname(r.Host)
	return host == "" || isLoopback(host) || host == hostname(localAddress(r)) || slices.Contains(s.hosts, host)
}

func isOrigin(origin, base string) bool {
	page, err := url.Parse(origin)
	own, ownErr := url.Parse(base)
	return err == nil && ownErr == nil && strings.EqualFold(page.Host, own.Host)
}

// limitBody refuses a body that says it is too large before reading any of it,
// and one that does not say so when it passes the limit.
func (s *Server) limitBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > s.config.MaxBody {
			s.writeError(w, r, &http.MaxBytesError{Limit: s.config.MaxBody})
			return
		}
		if r.ContentLength != 0 {
			r.Body = http.MaxBytesReader(exchangeOf(r.Context()).ResponseWriter, r.Body, s.config.MaxBody)
		}
		next.ServeHTTP(w, r)
	})
}

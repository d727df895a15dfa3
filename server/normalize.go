package server

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// arnPath matches a path with a stack's ARN in it. Clients do not escape the
// ARN's two slashes, which would make three segments of it.
var arnPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(/v1/[^/]+/stacks/arn(?::|%3[aA])[^/]*stacks)/([^/]+)/([^/]+)`)
})

// normalize rewrites the spellings that Heat accepts into those of the contract.
func (s *Server) normalize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := *r.URL
		escaped := address.EscapedPath()
		if path := normalPath(escaped); path != escaped {
			address.RawPath = path
			address.Path, _ = url.PathUnescape(path) // it came from EscapedPath
		}
		if address.RawQuery != "" {
			query, err := url.ParseQuery(address.RawQuery)
			if err != nil {
				s.writeError(w, r, badRequest("The query cannot be read: %v.", err))
				return
			}
			if dropEmpty(query) {
				address.RawQuery = query.Encode()
			}
		}
		r.URL = &address
		next.ServeHTTP(w, r)
	})
}

func normalPath(path string) string {
	if !strings.HasPrefix(path, "/v1") {
		if strings.TrimSuffix(path, "/") == "/versions" {
			return "/"
		}
		return path
	}
	if rest, ok := strings.CutPrefix(path, "/v1.0/"); ok {
		path = "/v1/" + rest
	}
	if strings.Contains(path, "/stacks/arn") {
		path = arnPath().ReplaceAllString(path, "${1}%2F${2}%2F${3}")
	}
	return strings.TrimRight(path, "/")
}

// dropEmpty removes options without a value, and reports whether there were any.
func dropEmpty(query url.Values) (dropped bool) {
	for name, values := range query {
		if slices.Contains(values, "") {
			query[name], dropped = slices.DeleteFunc(values, func(value string) bool { return value == "" }), true
		}
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return len(values) == 0 })
	return dropped
}

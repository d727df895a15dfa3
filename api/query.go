package api

import (
	"net/http"
	"net/url"
)

// queryOf parses the query of a GET once. The generator would have a handler parse
// it again for each option, which is nearly half of what a poll allocates.
func queryOf(r *http.Request) url.Values {
	if r.Method != http.MethodGet { // its Form may hold its body too
		return r.URL.Query()
	}
	if r.Form == nil {
		r.Form = r.URL.Query()
	}
	return r.Form
}

package template

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/value"
)

var urlParts = []string{"scheme", "username", "password", "host", "port", "path", "query", "fragment"}

// hostSchemes are those that Python writes with // even when there is no host.
var hostSchemes = strings.Fields(`file ftp git git+ssh gopher http https imap mms nfs nntp prospero rsync rtsp rtsps
	rtspu sftp shttp snews svn svn+ssh telnet wais ws wss`)

func checkURL(c compiler, use *call) error {
	if c.isCall(use.node.Value) {
		return nil
	}
	if use.node.Map() == nil {
		return lateMistake{use.usage()}
	}
	for part, n := range use.node.Entries() {
		if !slices.Contains(urlParts, part) {
			return lateMistake{diag.Diagnostic{
				Message:    fmt.Sprintf("%s is not one of %s", value.Quote(part), strings.Join(urlParts, ", ")),
				Suggestion: diag.Nearest(part, urlParts),
			}}
		}
		if err := checkURLPart(part, value.Reveal(n.Value)); err != nil && !c.isCall(n.Value) && !isUnknown(n.Value) {
			return lateMistake{err}
		}
	}
	return nil
}

func checkURLPart(part string, v any) error {
	_, isText := v.(string)
	switch {
	case !slices.Contains(urlParts, part):
		return errors.New("the parts of a URL are " + strings.Join(urlParts, ", "))
	case part == "port":
		_, isFloat := v.(float64)
		if port, ok := wholeNumber(v); !ok || isFloat || port < 1 || port > 65535 {
			return errors.New("the port must be a whole number from 1 to 65535")
		}
	case part == "query":
		if asMap(v) == nil {
			return mustBe("the query", "a map", v)
		}
	case !isText:
		return mustBe("the "+part, "a string", v)
	}
	return nil
}

func applyURL(_ *evaluator, c *call, args any) (any, error) {
	parts := asMap(args)
	if parts == nil {
		return nil, c.usage()
	}
	for part, v := range parts.All() {
		if err := checkURLPart(part, v); err != nil {
			return nil, err
		}
	}
	text := func(part string) string { return textOr(parts.Get(part), "") }
	scheme := text("scheme")
	if strings.Contains(scheme, ":") {
		return nil, errors.New("the scheme must not hold a colon")
	}
	result := escape(text("path"), "/")
	if authority := urlAuthority(text); authority != "" || slices.Contains(hostSchemes, scheme) && !strings.HasPrefix(result, "//") {
		if result != "" && result[0] != '/' {
			result = "/" + result
		}
		result = "//" + authority + result
	}
	if scheme != "" {
		result = scheme + ":" + result
	}
	var query []string
	for key, v := range asMap(parts.Get("query")).All() {
		query = append(query, strings.ReplaceAll(url.QueryEscape(key)+"="+url.QueryEscape(Text(v)), "%2F", "/"))
	}
	if query != nil {
		result += "?" + strings.Join(query, "&")
	}
	if fragment := text("fragment"); fragment != "" {
		result += "#" + escape(fragment, "/")
	}
	return result, nil
}

func urlAuthority(text func(part string) string) string {
	host := text("host")
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	authority := escape(host, ":")
	if strings.Contains(host, ":") {
		authority = "[" + authority + "]"
	}
	if port := text("port"); port != "" {
		authority += ":" + port
	}
	user := escape(text("username"), "")
	if password := text("password"); password != "" {
		user += ":" + escape(password, "")
	}
	if user != "" {
		return user + "@" + authority
	}
	return authority
}

// escape percent-encodes all but the unreserved characters and the one that is kept.
func escape(text, kept string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	if kept == "" {
		return escaped
	}
	return strings.ReplaceAll(escaped, url.QueryEscape(kept), kept)
}

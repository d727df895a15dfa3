// Package pgtest gives tests a PostgreSQL database, and a link to it that can fail.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// URL returns the address of an empty schema, which lasts as long as the test, on
// the server that KILN_TEST_POSTGRES names. Without one it skips the test.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("KILN_TEST_POSTGRES")
	if server == "" {
		t.Skip("needs PostgreSQL: set KILN_TEST_POSTGRES to its URL")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("KILN_TEST_POSTGRES is not a URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { Exec(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	query := address.Query()
	query.Set("search_path", schema)
	query.Set("application_name", schema) // a Kiln ends the stalled sessions that have its own name
	address.RawQuery = query.Encode()
	return address.String()
}

// Exec runs SQL on a connection of its own.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		t.Fatal(err)
	}
}

package engine_test

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/kiln-project/kiln/internal/kilntest"
)

// BenchmarkRestart measures from opening a database of 10,000 stacks until the first listing is answered.
func BenchmarkRestart(b *testing.B) {
	for name, options := range map[string][]kilntest.Option{"sqlite": nil, "postgres": {kilntest.WithPostgres()}} {
		b.Run(name, func(b *testing.B) {
			k := kilntest.Start(b, options...)
			k.SkipCleanUp()
			var clients errgroup.Group
			clients.SetLimit(16)
			for i := range 10_000 {
				clients.Go(func() error {
					reply := k.TryCreate(`resources: {a: {type: OS::Heat::None}, b: {type: OS::Heat::None}}`, kilntest.Name(fmt.Sprint("s", i)))
					if reply.Status != http.StatusCreated {
						return fmt.Errorf("creating a stack: %s", reply)
					}
					return nil
				})
			}
			if err := clients.Wait(); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				b.StopTimer()
				k.Stop()
				b.StartTimer()
				k.Resume()
				k.Get("/stacks?limit=20").Want(http.StatusOK)
			}
		})
	}
}

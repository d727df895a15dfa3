// Package bench holds the benchmarks of Kiln as a whole. docs/performance.md has their figures.
package bench

package diag

import "strings"

// Names longer than this are not misspellings worth the quadratic comparison,
// and only so many candidates are tried, so that wrong input stays cheap.
const (
	longestName    = 100
	mostCandidates = 2000
)

// Nearest returns the candidate that name most likely misspells, or "".
func Nearest(name string, candidates []string) string {
	if len(name) > longestName {
		return ""
	}
	folded := []rune(strings.ToLower(name))
	best, bestDistance := "", min(max(len(folded)/3, 1), 4)+1
	for _, candidate := range candidates[:min(len(candidates), mostCandidates)] {
		if candidate == name || max(len(candidate)-len(name), len(name)-len(candidate)) >= bestDistance {
			continue
		}
		if d := distance(folded, []rune(strings.ToLower(candidate))); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			substitution := last[j]
			if a[i] != b[j] {
				substitution++
			}
			row[j+1] = min(substitution, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}

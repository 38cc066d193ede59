package stats

import "fmt"

// Size writes a number of bytes for people to read.
func Size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	const roundsToThousand = 999.95
	size, units := float64(bytes)/1000, []string{"kB", "MB", "GB", "TB"}
	for size >= roundsToThousand && len(units) > 1 {
		size, units = size/1000, units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

package stats

import "fmt"

// Size writes a number of bytes for people to read.
func Size(bytes int64) string {
	switch size := float64(bytes); {
	case size >= 1e9:
		return fmt.Sprintf("%.1f GB", size/1e9)
	case size >= 1e6:
		return fmt.Sprintf("%.1f MB", size/1e6)
	case size >= 1e3:
		return fmt.Sprintf("%.1f kB", size/1e3)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

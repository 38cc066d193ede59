//go:build race

package zkstate

// raceDetector makes a first connection pause as a resumed one does. The library reads its last zxid without a lock as
// it connects. With no earlier watch to restore that is harmless, but the detector would report it.
const raceDetector = true

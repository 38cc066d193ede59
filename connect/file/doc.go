// Package file reads records from files and standard input, and writes them to files.
//
// [Read] reads files once, [Follow] keeps reading them as they grow and are rotated, and [Table] fills a look-up table from
// them. Each takes a name, a pattern or a folder, and one of the formats [Lines], [JSONLines] and [CSV]:
//
//	payments := stream.From(b, "payments", file.Read("data/*.csv.gz", file.CSV[payment]()))
//
// How far each file has been read is part of every checkpoint, so each record counts once through any fault.
package file

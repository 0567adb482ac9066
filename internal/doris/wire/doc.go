// Package wire is Doris's Thrift dialect: the messages that replication needs, a codec
// for them, and a client and server for the unframed binary protocol that Doris speaks.
//
// Messages are plain structs whose tags give the Thrift field ids:
//
//	Label   string  `thrift:"7"`           // always written
//	Timeout int64   `thrift:"9,omitempty"` // left out when zero
//	TableID *int64  `thrift:"6"`           // left out when nil, as are slices and maps
//
// Only the fields we use are declared. The decoder skips the rest, which is also how
// one declaration serves several versions of Doris.
package wire

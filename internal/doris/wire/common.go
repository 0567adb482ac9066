package wire

import (
	"net"
	"strconv"
	"strings"
)

// Code is the outcome of a call. A backend can pass on codes that are not listed here.
type Code int32

// The codes that replication meets.
const (
	OK                  Code = 0
	Cancelled           Code = 1
	AnalysisError       Code = 2
	NotImplemented      Code = 3
	RuntimeError        Code = 4
	InternalError       Code = 6
	PublishTimeout      Code = 14
	LabelAlreadyExists  Code = 15
	NotFound            Code = 31
	IOError             Code = 34
	NotAuthorized       Code = 38
	Incomplete          Code = 44
	BinlogTooOld        Code = 61
	BinlogTooNew        Code = 62
	BinlogNotFoundDB    Code = 63
	BinlogNotFoundTable Code = 64
	SnapshotNotExist    Code = 70
	HTTPError           Code = 71
	TabletMissing       Code = 72
	NotMaster           Code = 73
	ObtainLockFailed    Code = 74
	SnapshotExpired     Code = 75
)

// Status opens nearly every reply.
type Status struct {
	Code     Code     `thrift:"1"`
	Messages []string `thrift:"2"`
}

// Text joins the messages.
func (s Status) Text() string { return strings.Join(s.Messages, "; ") }

// Address is a host and a port.
type Address struct {
	Host string `thrift:"1"`
	Port int32  `thrift:"2"`
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// UniqueID is a 128-bit id.
type UniqueID struct {
	Hi int64 `thrift:"1"`
	Lo int64 `thrift:"2"`
}

// Backend describes one BE.
type Backend struct {
	Host     string `thrift:"1"`
	BePort   int32  `thrift:"2"`
	HTTPPort int32  `thrift:"3"`
	BrpcPort int32  `thrift:"4,omitempty"`
	Alive    bool   `thrift:"5"`
	ID       int64  `thrift:"6,omitempty"`
}

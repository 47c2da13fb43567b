# Tokens, and the record of who has changed what.

@0xc7d41e9a53b8f026;

using Common = import "common.capnp";

enum Role {
  user @0;
  operator @1;
  admin @2;
  worker @3;
  host @4;
  api @5;
}

struct Token {
  digest @0 :Text;      # 64 hexadecimal digits. The first 12 are its id.
  user @1 :Text;
  role @2 :Role;
  only @3 :Text;        # A glob: the names that a worker may take, or whom a host may vouch for.
  createdMs @4 :UInt64; # Zero for one of controller.toml.
  createdBy @5 :Text;
  expiresMs @6 :UInt64; # Zero means never.
  revokedMs @7 :UInt64;
  revokedBy @8 :Text;
}

struct CreateToken {
  digest @0 :Text;  # Of a secret that the sender has drawn, and keeps.
  user @1 :Text;
  role @2 :Role;
  ttlMs @3 :UInt64;
  only @4 :Text;
  request @5 :Common.RequestId;
}

struct RevokeToken {
  id @0 :Text;
  request @1 :Common.RequestId;
}

struct TokenChanged {
  token @0 :Token;
}

struct ListTokens {
  after @0 :Text;  # The previous page's `next`.
}

struct TokenView {
  token @0 :Token;
  isValid @1 :Bool;
  connections @2 :UInt32;  # To the primary.
}

struct TokenPage {
  tokens @0 :List(TokenView);
  next @1 :Text;  # Empty on the last page.
}

struct ListChanges {
  before @0 :UInt64;  # The previous page's `next`.
}

struct Change {
  lsn @0 :UInt64;
  atMs @1 :UInt64;
  user @2 :Text;
  role @3 :Role;
  token @4 :Text;  # Its id.
  text @5 :Text;
}

struct ChangePage {
  changes @0 :List(Change);  # The latest first.
  next @1 :UInt64;           # Zero on the last page.
}

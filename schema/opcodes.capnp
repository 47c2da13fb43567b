# What a frame asks for. docs/protocol.md gives each opcode's use, or why it is reserved.

@0x8aca8b16761d5f66;

enum Opcode {
  nop @0;
  reply @1;
  hello @2;
  join @3;
  shutdown @4;
  get @5;
  push @6;
  update @7;
  jobdispatch @8;
  startjob @9;
  notify @10;
  jobsub @11;
  jobstatus @12;
  jobrusage @13;
  hostcontrol @14;
  jobcontrol @15;
  newschedjobs @16;
  clusterconf @17;
  queuecontrol @18;
  runtasks @19;
  setpreason @20;
  clrpreason @21;
  replEntry @22;
  replAck @23;
  redirect @24;
  heartbeat @25;
  steppingDown @26;
  replSnapshot @27;
  replCatchUpDone @28;
  replConfig @29;
  replConfigPush @30;
  upgradeConfig @31;
  requestVote @32;
  probeConfigTag @33;
  walAck @34;
  upgradeConfigAck @35;
  snapshotTransfer @36;
  walCatchupEntry @37;
  preVoteRequest @38;
  preVoteReply @39;
  ctrlstatus @40;
  voteReply @41;
  snapshotAck @42;
  survey @43;
  surveyReply @44;
  waitJobs @45;
  readOutput @46;
  stopJob @47;
  signalJob @48;
}

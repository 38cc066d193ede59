package redis

import goredis "github.com/redis/go-redis/v9"

// look returns the store's txid, its stamp, the writer's mark, the stamp that an operator accepts, the txid at
// which one last did, and the mark of writers outside a committer. What is absent is "". Its argument is the writer's field.
var look = goredis.NewScript(`
local marks = redis.call('HMGET', KEYS[4], 'stamp', ARGV[1], 'accept', 'accepted', 'task:')
return {redis.call('GET', KEYS[2]) or '', marks[1] or '', marks[2] or '', marks[3] or '', marks[4] or '', marks[5] or ''}
`)

// What the script add answers.
const (
	added = "added"
	// changed means that the store is no longer as it was looked at.
	changed = "changed"
	// shared is followed by a field and another writer, who has added to it in this attempt.
	shared = "shared"
)

// add changes nothing unless the store is as it was looked at, or another task has brought it to this very batch.
// Redis does not undo a script that fails, so a field is marked only once it has changed, and the writer last of all.
var add = goredis.NewScript(`
local txid, stamp, writer, attempt = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local sawTxid, sawStamp, sawMark, isNew, isAccepted = ARGV[5], ARGV[6], ARGV[7], ARGV[8] == '1', ARGV[9] == '1'
local firstField = 10

local hasTxid = redis.call('GET', KEYS[2]) or ''
local marks = redis.call('HMGET', KEYS[4], 'stamp', writer)
local hasStamp, hasMark = marks[1] or '', marks[2] or ''
if hasMark ~= sawMark and hasMark ~= txid then
	return {'changed'}
end
if hasTxid ~= txid or hasStamp ~= stamp then
	if hasTxid ~= sawTxid or hasStamp ~= sawStamp then
		return {'changed'}
	end
	if isNew then
		redis.call('UNLINK', KEYS[3], KEYS[5])
	end
	redis.call('SET', KEYS[2], txid)
	redis.call('HSET', KEYS[4], 'stamp', stamp)
end
if isAccepted then
	redis.call('HSET', KEYS[4], 'accepted', txid)
	redis.call('HDEL', KEYS[4], 'accept')
end

local inAttempt = attempt .. ' '
for i = firstField, #ARGV, 2 do
	if attempt ~= '' then
		local adder = redis.call('HGET', KEYS[5], ARGV[i])
		if adder and adder ~= inAttempt .. writer and string.sub(adder, 1, #inAttempt) == inAttempt then
			return {'shared', ARGV[i], string.sub(adder, #inAttempt + 1)}
		end
		redis.call('HSET', KEYS[5], ARGV[i], inAttempt .. writer)
	end
	if redis.call('SISMEMBER', KEYS[3], ARGV[i]) == 0 then
		redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1])
		redis.call('SADD', KEYS[3], ARGV[i])
	end
end
redis.call('HSET', KEYS[4], writer, txid)
return {'added'}
`)

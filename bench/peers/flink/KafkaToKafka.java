import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Reads offers as JSON, converts their prices, and writes them exactly once. */
public final class KafkaToKafka {
    private static final long EURO_THOUSANDTHS = 908;
    private static final ObjectReader READER = new ObjectMapper().readerFor(Offer.class);
    private static final ObjectWriter WRITER = new ObjectMapper().writerFor(Offer.class);

    public static final class Offer {
        public long number, auction, bidder, price;
    }

    static final class FromJson extends AbstractDeserializationSchema<Offer> {
        @Override public Offer deserialize(byte[] json) throws IOException { return READER.readValue(json); }
    }

    static final class ToJson implements KafkaRecordSerializationSchema<Offer> {
        private final String topic;

        ToJson(String topic) { this.topic = topic; }

        @Override public ProducerRecord<byte[], byte[]> serialize(Offer offer, KafkaSinkContext context, Long millis) {
            try {
                return new ProducerRecord<>(topic, WRITER.writeValueAsBytes(offer));
            } catch (JsonProcessingException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    static void define(StreamExecutionEnvironment env, String broker, String from, String to) {
        KafkaSource<Offer> source = KafkaSource.<Offer>builder()
            .setBootstrapServers(broker).setTopics(from).setGroupId(to)
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setValueOnlyDeserializer(new FromJson())
            .setProperty("isolation.level", "read_committed")
            .setProperty("max.poll.records", "10000")
            .build();
        KafkaSink<Offer> sink = KafkaSink.<Offer>builder()
            .setBootstrapServers(broker).setRecordSerializer(new ToJson(to))
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(to)
            .setProperty("transaction.timeout.ms", "60000")
            .setProperty("batch.size", "524288")
            .setProperty("linger.ms", "20")
            .setProperty("compression.type", "snappy")
            .build();
        env.fromSource(source, WatermarkStrategy.noWatermarks(), "offers")
            .map(offer -> {
                offer.price *= EURO_THOUSANDTHS;
                return offer;
            })
            .sinkTo(sink);
    }
}

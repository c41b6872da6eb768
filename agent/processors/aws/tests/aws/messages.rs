//! The services that moto imitates.

use serde_json::{Value, json};
use weir_processors_aws::*;
use weir_testkit::Delivery;

use crate::{MOTO, at, list, through};

fn queue(name: &str) -> String {
    MOTO.ask("sqs", "create_queue", json!({ "QueueName": name }))["QueueUrl"].as_str().unwrap().to_owned()
}

fn receive(queue: &str) -> Vec<Value> {
    let request = json!({ "QueueUrl": queue, "MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"], "VisibilityTimeout": 900 });
    let page = || Some(list(&MOTO.ask("sqs", "receive_message", request.clone())["Messages"]).to_vec());
    std::iter::from_fn(page).take_while(|page| !page.is_empty()).flatten().collect()
}

fn role() -> Value {
    let name = format!("role{}", weir_rig::free_port());
    MOTO.ask("iam", "create_role", json!({ "RoleName": name, "AssumeRolePolicyDocument": "{}" }))["Role"]["Arn"].clone()
}

#[test]
fn sends_to_and_takes_from_a_queue() {
    let url = queue("plain");
    let put = || at(PutSqs::DESCRIPTOR, &MOTO.url()).set("Queue URL", &url).dynamic("site", "${site}");
    let many = (0..12).fold(put(), |rig, number| rig.input_with(format!("\"é{number}"), &[("site", "7")]));
    let out = many.input([0xff]).input(vec![b'x'; (1 << 20) + 1]).run();
    assert_eq!((out.on("success").len(), out.on("failure").len()), (12, 2));
    let messages = receive(&url);
    assert_eq!((messages.len(), &messages[11]["Body"]), (12, &json!("\"é11")));

    put().input_with("hello", &[("site", "8")]).run();
    let out = at(GetSqs::DESCRIPTOR, &MOTO.url())
        .set_all(&[("Queue URL", &url), ("Receive Message Wait Time", "0 sec")])
        .run();
    assert_eq!([&out.one("success").text(), out.one("success").attribute("sqs.site")], ["hello", "8"]);
    let counts = MOTO.ask("sqs", "get_queue_attributes", json!({ "QueueUrl": url, "AttributeNames": ["All"] }));
    assert_eq!(counts["Attributes"]["ApproximateNumberOfMessagesNotVisible"], "12");
}

#[test]
fn publishes_notifications() {
    let (url, topic) =
        (queue("subscriber"), MOTO.ask("sns", "create_topic", json!({ "Name": "t" }))["TopicArn"].clone());
    let endpoint = "arn:aws:sqs:us-east-1:123456789012:subscriber";
    MOTO.ask("sns", "subscribe", json!({ "TopicArn": topic, "Protocol": "sqs", "Endpoint": endpoint }));
    let put = || {
        at(PutSns::DESCRIPTOR, &MOTO.url()).set("Amazon Resource Name", topic.as_str().unwrap()).dynamic("site", "7")
    };
    put().input("a&b=c\n+").input("two").run();
    put().set("E-mail Subject", "Hi").input("alone").run();
    let heard = receive(&url).into_iter().map(|it| serde_json::from_str(it["Body"].as_str().unwrap()).unwrap());
    let heard: Vec<Value> = heard.collect();
    assert_eq!(Vec::from_iter(heard.iter().map(|it| &it["Message"])), ["a&b=c\n+", "two", "alone"]);
    assert_eq!([&heard[1]["MessageAttributes"]["site"]["Value"], &heard[2]["Subject"]], ["7", "Hi"]);
}

#[test]
fn puts_records_into_streams() {
    MOTO.ask("kinesis", "create_stream", json!({ "StreamName": "s", "ShardCount": 1 }));
    let put = at(PutKinesisStream::DESCRIPTOR, &MOTO.url()).set("Stream Name", "s");
    let out = put.input_with([0, 255], &[("kinesis.partition.key", "k")]).input("two").input(vec![0; 1 << 20]).run();
    assert!(out.one("failure").attribute("aws.kinesis.error.message").contains("at most"));
    let shard = out.on("success")[0].attribute("aws.kinesis.shard.id");
    let start = json!({ "StreamName": "s", "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON" });
    let start = json!({ "ShardIterator": MOTO.ask("kinesis", "get_shard_iterator", start)["ShardIterator"] });
    let records = &MOTO.ask("kinesis", "get_records", start)["Records"];
    assert_eq!([&records[0]["Data"], &records[0]["PartitionKey"], &records[1]["Data"]], ["\0ÿ", "k", "two"]);

    MOTO.ask("s3", "create_bucket", json!({ "Bucket": "hose" }));
    let destination = json!({ "RoleARN": role(), "BucketARN": "arn:aws:s3:::hose" });
    MOTO.ask(
        "firehose",
        "create_delivery_stream",
        json!({ "DeliveryStreamName": "h", "ExtendedS3DestinationConfiguration": destination }),
    );
    let out = at(PutKinesisFirehose::DESCRIPTOR, &MOTO.url()).set("Stream Name", "h").input("line\n").run();
    assert!(!out.one("success").attribute("aws.kinesis.firehose.record.id").is_empty());
    let key = &MOTO.ask("s3", "list_objects_v2", json!({ "Bucket": "hose" }))["Contents"][0]["Key"];
    assert_eq!(MOTO.ask("s3", "get_object", json!({ "Bucket": "hose", "Key": key }))["Body"], "line\n");
}

#[test]
fn stores_documents_and_keeps_the_later_of_a_key() {
    let table = json!({
        "TableName": "docs", "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{ "AttributeName": "id", "KeyType": "HASH" }, { "AttributeName": "at", "KeyType": "RANGE" }],
        "AttributeDefinitions": [{ "AttributeName": "id", "AttributeType": "S" }, { "AttributeName": "at", "AttributeType": "N" }],
    });
    MOTO.ask("dynamodb", "create_table", table);
    let keys = |at| [("dynamodb.item.hash.key.value", "a"), ("dynamodb.item.range.key.value", at)];
    let out = at(PutDynamoDb::DESCRIPTOR, &MOTO.url())
        .set_all(&[("Table Name", "docs"), ("Json Document", "doc"), ("Hash Key Name", "id"), ("Range Key Name", "at")])
        .set("Range Key Value Type", "number")
        .input_with("old", &keys("1"))
        .input_with("new", &keys("1"))
        .input_with("other", &keys("2"))
        .input("keyless")
        .run();
    assert!(out.one("failure").attribute("dynmodb.hash.key.value.error").contains("empty"));
    let items = &MOTO.ask("dynamodb", "scan", json!({ "TableName": "docs" }))["Items"];
    assert_eq!(Vec::from_iter(list(items).iter().map(|item| &item["doc"]["S"])), ["new", "other"]);
}

#[test]
fn sends_metrics() {
    let put = || {
        at(PutCloudWatchMetric::DESCRIPTOR, &MOTO.url()).set_all(&[("Namespace", "Plant/7"), ("MetricName", "heat")])
    };
    assert!(put().set("Sum", "1").problems().contains("either"));
    let put =
        put().set_all(&[("Value", "${v}"), ("Timestamp", "1700000030123"), ("Unit", "Count")]).dynamic("line", "a b");
    let out = ["1.5", "NaN", "2"].into_iter().fold(put, |rig, value| rig.input_with(value, &[("v", value)])).run();
    assert_eq!(out.texts("failure"), ["NaN"]);
    let question = json!({
        "Namespace": "Plant/7", "MetricName": "heat", "Dimensions": [{ "Name": "line", "Value": "a b" }],
        "StartTime": 1_700_000_000, "EndTime": 1_700_000_060, "Period": 60, "Statistics": ["Sum"],
    });
    assert_eq!(MOTO.ask("cloudwatch", "get_metric_statistics", question)["Datapoints"][0]["Sum"], 3.5);
}

#[test]
fn calls_a_function() {
    let code = json!({ "ImageUri": "123456789012.dkr.ecr.us-east-1.amazonaws.com/f:latest" });
    MOTO.ask(
        "lambda",
        "create_function",
        json!({ "FunctionName": "f", "Role": role(), "PackageType": "Image", "Code": code }),
    );
    let out = at(PutLambda::DESCRIPTOR, &MOTO.url()).set("Amazon Lambda Name", "f").input("{}").run();
    assert_eq!(out.one("success").attribute("aws.lambda.result.status.code"), "200");
}

#[test]
fn sending_passes_the_delivery_suite() {
    let (url, mut heard) = (queue("put-suite"), String::new());
    let received = || {
        heard.extend(receive(&url).iter().map(|message| message["Body"].to_string()));
        heard.clone()
    };
    Delivery::sink(MOTO.port, |port| through(PutSqs::DESCRIPTOR, port).set("Queue URL", &url), received).run();
}

#[test]
fn taking_passes_the_delivery_suite() {
    let url = queue("get-suite");
    let settings = [
        ("Queue URL", &*url),
        ("Visibility Timeout", "1 sec"),
        ("Receive Message Wait Time", "0 sec"),
        ("schedule", "200 ms"),
    ];
    let publish = |body: &str| _ = MOTO.ask("sqs", "send_message", json!({ "QueueUrl": url, "MessageBody": body }));
    Delivery::source(MOTO.port, |port| through(GetSqs::DESCRIPTOR, port).set_all(&settings), publish).unordered().run();
}

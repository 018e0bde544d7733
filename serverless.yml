# The one source for AWS and for the local stack. docs/deploying.md lists the parameters.
service: forecaddie
frameworkVersion: ">=3.38.0 <5"
configValidationMode: error

plugins:
  # Builds and zips the bundles, serves the `forecaddie:` variables, and adds VPC access, alarms and the dashboard.
  - ./infra/aws/plugin.mjs

provider:
  name: aws
  region: ${env:AWS_REGION, 'us-east-1'}
  runtime: nodejs24.x
  architecture: arm64
  # Memory buys CPU: a whole core at 1,769 MB, and Node gains little from more. docs/performance.md has the reasons.
  memorySize: 1024
  timeout: 60
  versionFunctions: false
  deploymentMethod: direct
  logRetentionInDays: ${forecaddie:logRetentionDays}
  environment:
    FORECADDIE_STACK: forecaddie-${sls:stage}
    FORECADDIE_BUS: forecaddie-${sls:stage}
    FORECADDIE_REGISTRY: /forecaddie/${sls:stage}/clusters
    FORECADDIE_TABLE: forecaddie-${sls:stage}
    FORECADDIE_DNS_ZONES: ${forecaddie:dnsZones}
    FORECADDIE_HUB: ${forecaddie:hub}

package:
  individually: true

custom:
  function: &function
    maximumRetryAttempts: 2
    # An older event can be dropped, because a resync has done its work since.
    maximumEventAge: 900
    destinations:
      onFailure: { type: sqs, arn: !GetAtt FunctionDeadLetters.Arn }
  delivery: &delivery
    deadLetterQueueArn: !GetAtt RuleDeadLetters.Arn
    retryPolicy: { maximumEventAge: 900, maximumRetryAttempts: 20 }
  rule: &rule
    <<: *delivery
    eventBus: !GetAtt Bus.Name
  resync: &resync
    source: [forecaddie.resync]
    detail-type: [Resync]
  change: &change
    source: [{ prefix: forecaddie.cluster. }]
    detail-type: [Objects Changed]
  gatewayKinds: &gatewayKinds
    [GatewayClass, Gateway, ListenerSet, HTTPRoute, GRPCRoute, ReferenceGrant, BackendTLSPolicy, Namespace]

  role: &role
    # Each cluster's access role trusts this path.
    Path: !Sub /forecaddie/${AWS::Region}/${sls:stage}/functions/
    AssumeRolePolicyDocument:
      Version: "2012-10-17"
      Statement:
        - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: [sts:AssumeRole] }
  statements:
    - &writeLogs
      Effect: Allow
      Action: [logs:CreateLogStream, logs:PutLogEvents]
    - &sendDeadLetters
      Effect: Allow
      Action: [sqs:SendMessage]
      Resource: !GetAtt FunctionDeadLetters.Arn
    - &readRegistry
      Effect: Allow
      Action: [ssm:GetParameter, ssm:GetParametersByPath]
      Resource:
        - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/forecaddie/${sls:stage}/clusters
        - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/forecaddie/${sls:stage}/clusters/*
    - &readTokens
      Effect: Allow
      Action: [secretsmanager:GetSecretValue]
      Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:forecaddie/${sls:stage}/clusters/*
    - &assumeAccessRoles
      Effect: Allow
      Action: [sts:AssumeRole]
      Resource: !Sub arn:${AWS::Partition}:iam::*:role/forecaddie/${AWS::Region}/${sls:stage}/clusters/*
    - &changeZones
      Effect: Allow
      Action: [route53:GetHostedZone, route53:GetHostedZoneLimit, route53:ListResourceRecordSets, route53:ChangeResourceRecordSets]
      Resource: ${forecaddie:zoneArns}
      # Limits the types that may be changed. A read names no type, so `ForAllValues` allows it.
      Condition:
        ForAllValues:StringEquals: { route53:ChangeResourceRecordSetsRecordTypes: [A, AAAA, CNAME, TXT] }
    - &useTable
      Effect: Allow
      Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
      Resource: !GetAtt Table.Arn

functions:
  reconcile-config:
    <<: *function
    description: Publishes a cluster's Ingresses and Gateways as Caddy config
    handler: dist/functions/reconcile-config.handler
    role: !Sub ${ReconcileConfigRole.Arn}
    memorySize: 1769
    events:
      - eventBridge: { <<: *rule, pattern: { <<: *resync, detail-type: [Resync, Chart Awaited] } }
      - eventBridge:
          <<: *rule
          pattern: { <<: *change, detail: { kind: [Ingress, IngressClass, Service, ConfigMap], statusOnly: [false] } }
      - eventBridge:
          <<: *rule
          pattern: { <<: *change, detail: { kind: *gatewayKinds, gatewayApi: [true], statusOnly: [false] } }

  sync-status:
    <<: *function
    description: Writes the status of Ingresses and of Gateway API's objects, and keeps Gateways' Services
    handler: dist/functions/sync-status.handler
    role: !Sub ${SyncStatusRole.Arn}
    events:
      - eventBridge: { <<: *rule, pattern: *resync }
      - eventBridge:
          <<: *rule
          pattern: { <<: *change, detail: { kind: [Ingress, IngressClass], statusOnly: [false] } }
      - eventBridge:
          <<: *rule
          pattern: { <<: *change, detail: { kind: [Service, ConfigMap], ownNamespace: [true] } }
      # Gateway API's kinds, the Services and ConfigMaps that they name, and the sidecars' reports.
      - eventBridge:
          <<: *rule
          pattern: { <<: *change, detail: { gatewayApi: [true], statusOnly: [false] } }

  resync:
    <<: *function
    description: Sends one Resync event for each cluster, every minute
    handler: dist/functions/resync.handler
    role: !Sub ${ResyncRole.Arn}
    memorySize: 256
    events:
      - eventBridge: { <<: *delivery, schedule: rate(1 minute) }

  inspect:
    description: Reads a cluster for the command line, and changes nothing
    handler: dist/functions/inspect.handler
    role: !Sub ${InspectRole.Arn}
    timeout: 30
    memorySize: 1769

  sync-dns:
    <<: *function
    description: Keeps Route 53 in step with a cluster's hosts and ACME challenges
    handler: dist/functions/sync-dns.handler
    role: !Sub ${SyncDnsRole.Arn}
    # Long enough for one invocation to finish a mass change, at Route 53's 100 changes a second.
    timeout: 180
    events:
      - eventBridge: { <<: *rule, enabled: "${forecaddie:dnsEnabled}", pattern: *resync }
      - eventBridge:
          <<: *rule
          enabled: ${forecaddie:dnsEnabled}
          pattern: { <<: *change, detail: { kind: [Ingress, IngressClass] } }
      - eventBridge:
          <<: *rule
          enabled: ${forecaddie:dnsEnabled}
          pattern: { <<: *change, detail: { kind: [ConfigMap], ownNamespace: [true] } }
      - eventBridge:
          <<: *rule
          enabled: ${forecaddie:dnsEnabled}
          pattern: { <<: *change, detail: { kind: *gatewayKinds, gatewayApi: [true] } }

  federate:
    <<: *function
    description: Serves a host from every ready cluster
    handler: dist/functions/federate.handler
    role: !Sub ${FederateRole.Arn}
    environment:
      FORECADDIE_AVAILABLE_DELAY: ${forecaddie:availableDelay}
      FORECADDIE_UNAVAILABLE_DELAY: ${forecaddie:unavailableDelay}
    events:
      - eventBridge: { <<: *rule, enabled: "${forecaddie:federationEnabled}", pattern: *resync }
      - eventBridge:
          <<: *rule
          enabled: ${forecaddie:federationEnabled}
          pattern: { <<: *change, detail: { kind: [Ingress, IngressClass] } }
      - eventBridge:
          <<: *rule
          enabled: ${forecaddie:federationEnabled}
          pattern: { <<: *change, detail: { kind: [ConfigMap], ownNamespace: [true] } }
      - eventBridge:
          <<: *rule
          enabled: ${forecaddie:federationEnabled}
          pattern: { <<: *change, detail: { kind: [IngressDNSRecord], statusOnly: [false] } }

resources:
  Description: Forecaddie's control plane
  Resources:
    Bus:
      Type: AWS::Events::EventBus
      Properties:
        Name: forecaddie-${sls:stage}

    Table:
      Type: AWS::DynamoDB::Table
      Properties:
        TableName: forecaddie-${sls:stage}
        BillingMode: PAY_PER_REQUEST
        AttributeDefinitions: [{ AttributeName: pk, AttributeType: S }, { AttributeName: sk, AttributeType: S }]
        KeySchema: [{ AttributeName: pk, KeyType: HASH }, { AttributeName: sk, KeyType: RANGE }]

    # Events that EventBridge could not hand to Lambda.
    RuleDeadLetters:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: forecaddie-${sls:stage}-rule-dead-letters
        MessageRetentionPeriod: 1209600
        SqsManagedSseEnabled: true
    RuleDeadLettersPolicy:
      Type: AWS::SQS::QueuePolicy
      Properties:
        Queues: [!Ref RuleDeadLetters]
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Principal: { Service: events.amazonaws.com }
              Action: [sqs:SendMessage]
              Resource: !GetAtt RuleDeadLetters.Arn
              Condition:
                ArnLike:
                  aws:SourceArn:
                    - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/forecaddie-${sls:stage}/*
                    - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/forecaddie-${sls:stage}-resync-*

    # Events on which a function failed three times.
    FunctionDeadLetters:
      Type: AWS::SQS::Queue
      Properties:
        QueueName: forecaddie-${sls:stage}-function-dead-letters
        MessageRetentionPeriod: 1209600
        SqsManagedSseEnabled: true

    ReconcileConfigRole:
      Type: AWS::IAM::Role
      Properties:
        <<: *role
        Policies:
          - PolicyName: reconcile-config
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: *writeLogs
                  Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/forecaddie-${sls:stage}-reconcile-config:*
                - *sendDeadLetters
                - *readRegistry
                - *readTokens
                - *assumeAccessRoles
                # For the note that a cluster's chart is installed. It cannot match a registry entry, whose name has no slash.
                - Effect: Allow
                  Action: [ssm:PutParameter]
                  Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/forecaddie/${sls:stage}/clusters/*/chart

    SyncStatusRole:
      Type: AWS::IAM::Role
      Properties:
        <<: *role
        Policies:
          - PolicyName: sync-status
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: *writeLogs
                  Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/forecaddie-${sls:stage}-sync-status:*
                - *sendDeadLetters
                - *readRegistry
                - *readTokens
                - *assumeAccessRoles

    ResyncRole:
      Type: AWS::IAM::Role
      Properties:
        <<: *role
        Policies:
          - PolicyName: resync
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: *writeLogs
                  Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/forecaddie-${sls:stage}-resync:*
                - *sendDeadLetters
                - *readRegistry
                - Effect: Allow
                  Action: [events:PutEvents]
                  Resource: !GetAtt Bus.Arn
                  Condition:
                    ForAllValues:StringEquals: { events:source: forecaddie.resync }
                    "Null": { events:source: "false" }

    InspectRole:
      Type: AWS::IAM::Role
      Properties:
        <<: *role
        Policies:
          - PolicyName: inspect
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: *writeLogs
                  Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/forecaddie-${sls:stage}-inspect:*
                - *readRegistry
                - *readTokens
                - *assumeAccessRoles
                - { Effect: Allow, Action: [dynamodb:GetItem, dynamodb:Query], Resource: !GetAtt Table.Arn }

    SyncDnsRole:
      Type: AWS::IAM::Role
      Properties:
        <<: *role
        Policies:
          - PolicyName: sync-dns
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: *writeLogs
                  Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/forecaddie-${sls:stage}-sync-dns:*
                - *sendDeadLetters
                - *readRegistry
                - *readTokens
                - *assumeAccessRoles
                - *changeZones
                - *useTable
                # To tell when a DNS-01 challenge has reached all of Route 53's servers. A change's id names no zone.
                - { Effect: Allow, Action: [route53:GetChange], Resource: !Sub "arn:${AWS::Partition}:route53:::change/*" }

    FederateRole:
      Type: AWS::IAM::Role
      Properties:
        <<: *role
        Policies:
          - PolicyName: federate
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - <<: *writeLogs
                  Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/forecaddie-${sls:stage}-federate:*
                - *sendDeadLetters
                - *readRegistry
                - *readTokens
                - *assumeAccessRoles
                - *changeZones
                - *useTable

    # For the role of your own reconciler: see docs/reconcilers.md.
    ReconcilerPolicy:
      Type: AWS::IAM::ManagedPolicy
      Properties:
        Description: Reads the fleet's registry, reaches its clusters, and sends dead letters
        PolicyDocument:
          Version: "2012-10-17"
          Statement: [*sendDeadLetters, *readRegistry, *readTokens, *assumeAccessRoles]

  Outputs:
    BusName:
      Value: !GetAtt Bus.Name
      Export: { Name: "forecaddie-${sls:stage}-bus-name" }
    BusArn:
      Value: !GetAtt Bus.Arn
    ParametersInUse: { Value: "${forecaddie:parametersInUse}" }
    Registry: { Value: "/forecaddie/${sls:stage}/clusters" }
    TableName: { Value: !Ref Table }
    RuleDeadLettersUrl: { Value: !Ref RuleDeadLetters }
    RuleDeadLettersArn:
      Value: !GetAtt RuleDeadLetters.Arn
      Export: { Name: "forecaddie-${sls:stage}-rule-dead-letters-arn" }
    FunctionDeadLettersUrl: { Value: !Ref FunctionDeadLetters }
    FunctionDeadLettersArn:
      Value: !GetAtt FunctionDeadLetters.Arn
      Export: { Name: "forecaddie-${sls:stage}-function-dead-letters-arn" }
    ReconcilerPolicyArn:
      Value: !Ref ReconcilerPolicy
      Export: { Name: "forecaddie-${sls:stage}-reconciler-policy-arn" }
    ReconcilerRolePath: { Value: !Sub "/forecaddie/${AWS::Region}/${sls:stage}/functions/" }

# Deploy with the stage and region of the Forecaddie stack, whose exports this imports.
service: parameters
configValidationMode: error

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  environment:
    FORECADDIE_REGISTRY: /forecaddie/${sls:stage}/clusters

package:
  patterns: ["!**", dist/mirror.mjs]

custom:
  rule: &rule # Written out: given an imported ARN, the framework grants the permission to a rule that does not exist.
    eventBus: arn:aws:events:${aws:region}:${aws:accountId}:event-bus/forecaddie-${sls:stage}
    deadLetterQueueArn: !ImportValue forecaddie-${sls:stage}-rule-dead-letters-arn

functions:
  mirror:
    handler: dist/mirror.handler
    role: !Sub ${MirrorRole.Arn}
    timeout: 60
    memorySize: 256
    # The handler retries each object itself. Lambda's retries would repeat the healthy ones too.
    maximumRetryAttempts: 0
    destinations:
      onFailure:
        type: sqs
        arn: !ImportValue forecaddie-${sls:stage}-function-dead-letters-arn
    events:
      - eventBridge:
          <<: *rule
          pattern:
            source: [{ prefix: forecaddie.cluster. }]
            detail-type: [Objects Changed]
            # Without statusOnly, the handler's own status write would wake it once more.
            detail: { apiVersion: [example.com/v1], kind: [Parameter], statusOnly: [false] }
      - eventBridge:
          <<: *rule
          pattern: { source: [forecaddie.resync], detail-type: [Resync] }

resources:
  Resources:
    MirrorRole:
      Type: AWS::IAM::Role
      Properties:
        # Each cluster's access role trusts this path.
        Path: !Sub /forecaddie/${AWS::Region}/${sls:stage}/functions/
        AssumeRolePolicyDocument:
          Version: "2012-10-17"
          Statement:
            - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: [sts:AssumeRole] }
        ManagedPolicyArns:
          - !ImportValue forecaddie-${sls:stage}-reconciler-policy-arn
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
        Policies:
          - PolicyName: mirror
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: [ssm:GetParameter, ssm:GetParametersByPath, ssm:PutParameter, ssm:DeleteParameter]
                  Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/mirror/*
